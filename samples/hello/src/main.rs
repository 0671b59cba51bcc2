//! `cargo run -p hello`
//!
//! The shortest complete program: an interface, a grain, a silo and a call.

use orleans::prelude::*;

#[orleans::interface(name = "greeter", key = String)]
trait Greeter {
    async fn greet(&self, name: String) -> String;
}

struct GreeterGrain(Context<Self>);

impl Grain for GreeterGrain {
    type Ref = GreeterRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self(cx))
    }
}

impl Greeter for GreeterGrain {
    async fn greet(&self, name: String) -> String {
        format!("Hello, {name}, from {}!", self.0.key())
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let silo = Silo::builder().grain::<GreeterGrain>().start().await?;
    let greeter = silo.client().grain::<GreeterRef>("Orleans");
    println!("{}", greeter.greet("world".into()).await?);
    silo.shutdown().await
}
