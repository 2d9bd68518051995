struct Stop: Equatable {
    let aisle: Int
    let items: [Item]
}

struct ShoppingList {
    private(set) var items: [Item] = []

    mutating func add(_ item: Item) {
        if !items.contains(item) {
            items.append(item)
        }
    }

    /// The items by aisle, in walking order.
    func route(through store: StoreLayout) -> [Stop] {
        var byAisle: [Int: [Item]] = [:]
        for item in items {
            byAisle[store.aisle(for: item), default: []].append(item)
        }
        return byAisle.sorted { $0.key < $1.key }.map { Stop(aisle: $0.key, items: $0.value) }
    }
}
