import XCTest

@testable import Pantry

final class ShoppingListTests: XCTestCase {
    private let apples = Item(name: "Apples", department: .produce)
    private let milk = Item(name: "Milk", department: .dairy)

    func testAnItemIsListedOnce() {
        var list = ShoppingList()
        list.add(milk)
        list.add(milk)
        XCTAssertEqual(list.items, [milk])
    }

    func testTheRouteFollowsTheAisles() {
        var list = ShoppingList()
        list.add(milk)
        list.add(apples)
        XCTAssertEqual(
            list.route(through: .standard),
            [Stop(aisle: 1, items: [apples]), Stop(aisle: 5, items: [milk])]
        )
    }
}
