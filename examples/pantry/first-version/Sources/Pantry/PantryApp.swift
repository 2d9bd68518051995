#if canImport(SwiftUI)
import SwiftUI

@main
struct PantryApp: App {
    var body: some Scene {
        WindowGroup {
            ListScreen()
        }
    }
}
#else
/// Lets the package build, and its tests run, on Linux.
@main
enum PantryApp {
    static func main() {
        print("Pantry's screens need SwiftUI.")
    }
}
#endif
