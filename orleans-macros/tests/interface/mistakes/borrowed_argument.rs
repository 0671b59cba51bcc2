#[orleans::interface(name = "shop", key = String)]
trait Shop {
    async fn buy(&mut self, item: Option<&str>);
}

fn main() {}
