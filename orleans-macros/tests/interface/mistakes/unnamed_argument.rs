#[orleans::interface(name = "shop", key = String)]
trait Shop {
    async fn buy(&mut self, _: u32);
}

fn main() {}
