#[orleans::interface(name = "my/shop", key = String)]
trait Shop {
    async fn buy(&mut self);
}

fn main() {}
