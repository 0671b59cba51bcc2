#[orleans::interface(name = "shop", key = u32)]
trait Shop {
    async fn buy(&mut self);
}

fn main() {}
