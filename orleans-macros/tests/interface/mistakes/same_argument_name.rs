#[orleans::interface(name = "shop", key = String)]
trait Shop {
    async fn buy(&mut self, item: u32, #[orleans(name = "item")] other: u32);
}

fn main() {}
