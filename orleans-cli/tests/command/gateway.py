"""Calls the gateway through the package `grains`, which was generated from its document."""

import sys
from uuid import UUID

from grains import AuthenticatedClient, models
from grains.api.dock import dock_place
from grains.api.office import office_is_open
from grains.api.shelf import shelf_add, shelf_count, shelf_echo, shelf_header, shelf_name

client = AuthenticatedClient(base_url=sys.argv[1], token=sys.argv[2])

fields = {
    "id": str(UUID(int=7)),
    "scannedBy": "::1",
    "serial": 2**64 - 1,
    "offset": -(2**63),
    "size": {"Crate": {"litres": 0.1 + 0.2}},
    "labels": {"7": "fragile"},
    "inside": [],
    "status": {"type": "Held", "days": 3},
}
parcel = models.Parcel.from_dict({**fields, "size": "Letter", "inside": [fields]})
echoed = shelf_echo.sync("a", client=client, body=models.ShelfEchoBody(parcel=parcel))
assert echoed == parcel and echoed.inside[0].to_dict() == fields and echoed.id == UUID(int=7), echoed

assert shelf_name.sync("a/b é", client=client, body=models.ShelfNameBody()) == "a/b é"
assert dock_place.sync("north/7", client=client, body=models.DockPlaceBody()) == ["north", 7]
assert office_is_open.sync(client=client, body=models.OfficeIsOpenBody()) is True
assert shelf_header.sync("a", client=client, body=models.ShelfHeaderBody(name="x-tenant"), x_tenant="north") == "north"


def add(count, key):
    return shelf_add.sync("a", client=client, body=models.ShelfAddBody(count=count), idempotency_key=key)


assert [add(6, "first"), add(6, "first")] == [6, 6]
full = add(6, "second")
assert (full.status, full.kind, full.error.room) == (422, "App", 4), full
assert add(-1, "third").status == 400
assert "data: 2\n" in shelf_count.sync("a", client=client, body=models.ShelfCountBody(last=2))
print("called")
