#[orleans::interface(name = "shop", kye = String)]
trait Shop {
    async fn buy(&mut self);
}

fn main() {}
