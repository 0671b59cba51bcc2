use orleans::prelude::*;

#[orleans::interface(name = "shop", key = String)]
trait Shop {
    async fn buy(&mut self);
}

struct Corner;

impl Grain for Corner {
    type Ref = ShopRef;

    async fn activate(_: Context<Self>) -> Result<Self> {
        Ok(Self)
    }
}

fn main() {}
