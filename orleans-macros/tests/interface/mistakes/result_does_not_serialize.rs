struct Receipt;

#[orleans::interface(name = "shop", key = String)]
trait Shop {
    async fn buy(&mut self) -> Receipt;
}

fn main() {}
