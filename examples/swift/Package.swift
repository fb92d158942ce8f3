// swift-tools-version: 5.9
import PackageDescription

let package = Package(
    name: "Sums",
    targets: [
        .target(name: "Sums", resources: [.process("sum.metal")]),
        .testTarget(name: "SumsTests", dependencies: ["Sums"]),
    ]
)
