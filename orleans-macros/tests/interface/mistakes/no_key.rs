#[orleans::interface(name = "shop")]
trait Shop {
    async fn buy(&mut self);
}

fn main() {}
