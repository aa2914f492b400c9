//! The Dockerfile, built by buildah.

use crate::run;

#[test]
#[ignore = "long"]
fn the_dockerfile_makes_an_image_whose_program_runs() {
    let said = run("bash", &["hack/dockerfile"]).unwrap();
    let expected = format!(
        "65532:65532 /manager\nmanager {}\n",
        env!("CARGO_PKG_VERSION")
    );
    assert!(said.ends_with(&expected), "{said}");
}
