#[orleans::interface(name = "shop", key = String)]
trait Shop {
    #[cfg(unix)]
    async fn buy(&mut self);
}

fn main() {}
