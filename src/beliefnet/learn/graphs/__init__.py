"""Decision trees and graphs, grown from cases."""
