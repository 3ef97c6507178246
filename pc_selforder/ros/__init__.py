"""The ROS 2 side. No other part of the package imports rclpy."""
