#[orleans::interface(name = "shop", key = String)]
trait Shop {
    async fn buy(&mut self) -> std::io::Result<u32>;
}

fn main() {}
