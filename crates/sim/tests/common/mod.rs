use sim::{Event, Mishap, Sim};

pub fn healthy(replicas: i32) -> Sim {
    Sim::new(1, replicas).settle()
}

pub fn survives_every_interruption(start: Sim, events: &[Event]) {
    let start = start.after(events);
    let steps = start.clone().settle().writes() - start.writes();
    assert!(steps > 0);
    for step in 0..steps {
        for mishap in [
            Mishap::Crash,
            Mishap::LostReply,
            Mishap::Late(1),
            Mishap::Late(4),
            Mishap::Late(45),
        ] {
            let run = |sim: Sim| sim.with_mishap(step, mishap).try_settle();
            let end = run(start.clone());
            let is_well = end.violation().is_none() && end.has_converged();
            assert!(
                is_well,
                "{events:?}, {mishap:?} at write {step}:\n{}",
                run(start.clone().recording()).transcript()
            );
        }
    }
}
