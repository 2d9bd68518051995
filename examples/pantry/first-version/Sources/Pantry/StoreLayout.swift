/// Where a store keeps each department.
struct StoreLayout {
    let aisles: [Department: Int]

    static let standard = StoreLayout(aisles: [.produce: 1, .bakery: 2, .dairy: 5])

    func aisle(for item: Item) -> Int {
        aisles[item.department]!
    }
}
