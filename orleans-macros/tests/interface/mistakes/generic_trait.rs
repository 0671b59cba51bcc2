#[orleans::interface(name = "shop", key = String)]
trait Shop<T> {
    async fn buy(&mut self, item: T);
}

fn main() {}
