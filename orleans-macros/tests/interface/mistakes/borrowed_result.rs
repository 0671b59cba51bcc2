#[orleans::interface(name = "shop", key = String)]
trait Shop {
    async fn name(&self) -> &str;
}

fn main() {}
