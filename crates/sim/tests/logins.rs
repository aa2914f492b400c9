//! The root password, and which members sign their tokens.

mod common;

use common::{healthy, survives_every_interruption};
use sim::Event::*;
use sim::Security::*;
use sim::{Sim, Source};

fn with_simple_tokens(replicas: i32) -> Sim {
    healthy(replicas)
        .after(&[Secure(EnableAuthWithoutSecret)])
        .settle()
}

#[test]
fn a_new_cluster_gets_a_password_and_signs_its_tokens() {
    let events = [Secure(EnableAuthWithoutSecret)];
    survives_every_interruption(Sim::new(1, 3), &events);
    assert_eq!(Sim::new(1, 3).after(&events).settle().signing(), 3);
}

#[test]
fn members_with_simple_tokens_keep_them_while_they_have_peers() {
    let simple = with_simple_tokens(3);
    assert_eq!(simple.pods(), healthy(3).pods());
    for event in [GoodEdit, DeleteMember(0), DeleteAllPods, Scale(5)] {
        assert_eq!(simple.clone().after(&[event]).settle().signing(), 0);
    }
}

#[test]
fn a_recovery_or_a_pause_changes_over_to_signed_tokens() {
    let survivor = with_simple_tokens(3).after(&[Wipe(0), Wipe(1)]).settle();
    let paused = with_simple_tokens(3).after(&[Scale(0)]).settle();
    for (start, event) in [(survivor, RecoverFromSurvivor), (paused, Scale(3))] {
        survives_every_interruption(start.clone(), &[event]);
        assert_eq!(start.after(&[event]).settle().signing(), 3);
    }
}

#[test]
fn a_lost_key_is_replaced_in_a_roll() {
    let start = Sim::new(1, 3).secured(Source::Managed, true).settle();
    survives_every_interruption(start.clone(), &[Secure(LoseTokenKey)]);
    let end = start.clone().after(&[Secure(LoseTokenKey)]).settle();
    assert!(end.pods().iter().all(|it| !start.pods().contains(it)));
}

#[test]
fn the_password_stays_when_its_secret_is_no_longer_named() {
    let start = Sim::new(1, 1).secured(Source::Managed, true).settle();
    let end = start.recording().after(&[Secure(EnableAuthWithoutSecret)]);
    let end = end.settle();
    let transcript = end.transcript();
    assert!(
        end.has_converged() && !transcript.contains("RootPasswordChanged"),
        "{transcript}"
    );
}
