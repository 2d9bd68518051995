enum Department: String {
    case produce
    case bakery
    case dairy
}

struct Item: Hashable {
    let name: String
    let department: Department
}
