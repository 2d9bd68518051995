/// The items that can be added with one tap.
enum Staples {
    static let all: [Item] = [
        Item(name: "Apples", department: .produce),
        Item(name: "Bread", department: .bakery),
        Item(name: "Milk", department: .dairy),
    ]
}
