# A voxel layer that marks obstacles from the kept points and clears along many more rays.
# Merge it into your Nav2 parameters, and start the node with extra_points:=[65536].
# docs/recipes.md says why there are two sources, and why neither is the driver.
local_costmap:
  local_costmap:
    ros__parameters:
      plugins: [voxel_layer, inflation_layer]
      voxel_layer:
        plugin: nav2_costmap_2d::VoxelLayer
        z_resolution: 0.125
        z_voxels: 16
        max_obstacle_height: 2.0
        observation_sources: kept rays
        kept:
          topic: /points_reduced
          data_type: PointCloud2
          marking: true
          clearing: false
          min_obstacle_height: 0.1
          max_obstacle_height: 2.0
          obstacle_max_range: 10.0
        rays:
          topic: /points_reduced_65536
          data_type: PointCloud2
          marking: false
          clearing: true
          min_obstacle_height: -0.5  # Rays that end on the floor clear the space above it.
          max_obstacle_height: 2.0
          raytrace_max_range: 11.0
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
