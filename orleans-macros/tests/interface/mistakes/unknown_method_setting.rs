#[orleans::interface(name = "shop", key = String)]
trait Shop {
    #[orleans(rename = "purchase")]
    async fn buy(&mut self);
}

fn main() {}
