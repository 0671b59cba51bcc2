//! The silo program that the tests beside this file start and kill.

mod vault;

fn main() -> std::process::ExitCode {
    orleans::host(bank::silo().grain::<vault::VaultGrain>())
}
