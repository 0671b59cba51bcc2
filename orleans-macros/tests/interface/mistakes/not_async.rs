#[orleans::interface(name = "shop", key = String)]
trait Shop {
    fn buy(&mut self);
}

struct Corner(Option<ShopRef>);

impl Shop for Corner {
    fn buy(&mut self) {}
}

fn main() {}
