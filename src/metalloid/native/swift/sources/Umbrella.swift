// Stands for frameworks that command-line programs import only for Foundation, or so that a Mac links its GPU's driver.
@_exported import Foundation
