#if canImport(SwiftUI)
import SwiftUI

struct ListScreen: View {
    @State private var list = ShoppingList()

    var body: some View {
        let stops = list.route(through: .standard)
        List {
            ForEach(stops, id: \.aisle) { stop in
                Section("Aisle \(stop.aisle)") {
                    ForEach(stop.items, id: \.self) { item in
                        Text(item.name)
                    }
                }
            }
            Section("Add") {
                ForEach(Staples.all, id: \.self) { item in
                    Button(item.name) { list.add(item) }
                }
            }
        }
    }
}
#endif
