#[orleans::interface(name = "shop", key = String)]
struct Shop {
    stock: u32,
}

fn main() {}
