// swift-tools-version: 5.9
import PackageDescription

let package = Package(
    name: "Pantry",
    platforms: [.iOS(.v16), .macOS(.v13)],
    targets: [
        .executableTarget(name: "Pantry"),
        .testTarget(name: "PantryTests", dependencies: ["Pantry"]),
    ]
)
