#[orleans::interface(name = "shop", key = String)]
trait Shop {
    async fn buy<T>(&mut self, item: T);
}

fn main() {}
