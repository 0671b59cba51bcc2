#[orleans::interface(name = "shop", key = String)]
trait Shop {
    async fn open();
}

fn main() {}
