<multi_camera_reconstructor>
  <single_camera_calibration>
    <cam_id>floor</cam_id>
    <calibration_matrix>-1580.0 0.0 399.5 359.55; 0.0 -1580.0 299.5 269.55; 0.0 0.0 1.0 0.9</calibration_matrix>
    <resolution>800 600</resolution>
    <non_linear_parameters>
      <fc1>1580.0</fc1>
      <fc2>1580.0</fc2>
      <cc1>399.5</cc1>
      <cc2>299.5</cc2>
      <k1>0.0</k1>
      <k2>0.0</k2>
      <p1>0.0</p1>
      <p2>0.0</p2>
      <alpha_c>0.0</alpha_c>
    </non_linear_parameters>
  </single_camera_calibration>
  <minimum_eccentricity>1.4</minimum_eccentricity>
</multi_camera_reconstructor>
