"""ROS 1 and ROS 2 bags, with no ROS, one message at a time.

`layout` finds a bag's files, and one module for each kind of file turns it into the `channels`
and records that all kinds share. `reading` joins the files, and `writing` makes a bag like them.
"""

from pc_selforder.io.bags.channels import CLOUD_TYPE
from pc_selforder.io.bags.layout import is_bag
from pc_selforder.io.bags.reading import Bag, open_bag

__all__ = ["CLOUD_TYPE", "Bag", "is_bag", "open_bag"]
