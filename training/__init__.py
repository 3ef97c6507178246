"""What runs at a desk: training, evaluation and export."""
