#[orleans::interface(name = "shop", key = String)]
trait Shop {
    type Item;
}

fn main() {}
