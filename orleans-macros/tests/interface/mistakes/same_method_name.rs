#[orleans::interface(name = "shop", key = String)]
trait Shop {
    async fn buy(&mut self);
    #[orleans(name = "buy")]
    async fn purchase(&mut self);
}

fn main() {}
