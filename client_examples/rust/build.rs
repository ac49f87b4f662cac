//! Links the libconvops that pkg-config finds.
use std::process::Command;

fn main() {
    let found = Command::new("pkg-config")
        .args(["--variable=libdir", "convops"])
        .output()
        .expect("pkg-config must be installed");
    assert!(found.status.success(), "PKG_CONFIG_PATH has no convops.pc");
    let folder = String::from_utf8_lossy(&found.stdout);
    println!("cargo:rustc-link-search={}", folder.trim());
    println!("cargo:rustc-link-arg=-Wl,-rpath,{}", folder.trim());
    println!("cargo:rustc-link-lib=convops");
    println!("cargo:rerun-if-env-changed=PKG_CONFIG_PATH");
}
