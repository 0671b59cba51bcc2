#[orleans::interface(name = "shop", key = String)]
trait Shop {
    async fn close(self);
}

fn main() {}
