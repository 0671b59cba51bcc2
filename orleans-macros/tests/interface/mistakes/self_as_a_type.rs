#[orleans::interface(name = "shop", key = String)]
trait Shop {
    async fn branch(&self) -> Box<Self>;
}

fn main() {}
