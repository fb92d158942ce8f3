import Sums
import XCTest

final class SumsTests: XCTestCase {
    func testSum() throws {
        XCTAssertEqual(try sum(of: (1...64).map(Float.init)), 2080)
    }
}
