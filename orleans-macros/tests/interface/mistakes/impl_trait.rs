#[orleans::interface(name = "shop", key = String)]
trait Shop {
    async fn buy(&mut self, item: impl Into<String>);
}

fn main() {}
