#[orleans::interface(name = "shop", key = String)]
trait Shop {
    async fn buy(&mut self) -> Result<u32, String>;
}

fn main() {}
