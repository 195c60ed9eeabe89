<multi_camera_reconstructor>
  <single_camera_calibration>
    <cam_id>camera1</cam_id>
    <calibration_matrix>-686.3430881463984 331.2188999067135 -314.49555751751353 211.18141989123782; 351.52571437280955 608.860397460651 -385.4853285648415 166.19929211767268; -0.0881495501415496 -0.15267949950950419 -0.9843366432473037 0.6609747101447193</calibration_matrix>
    <resolution>640 512</resolution>
    <non_linear_parameters>
      <fc1>760.0</fc1>
      <fc2>760.0</fc2>
      <cc1>319.5</cc1>
      <cc2>255.5</cc2>
      <k1>-0.1</k1>
      <k2>0.0</k2>
      <p1>0.0</p1>
      <p2>0.0</p2>
      <alpha_c>0.0</alpha_c>
    </non_linear_parameters>
  </single_camera_calibration>
  <single_camera_calibration>
    <cam_id>camera2</cam_id>
    <calibration_matrix>56.32756254045009 -760.0 -314.49555751751353 211.18141989123782; -703.051428745619 8.609896818492956e-14 -385.4853285648415 166.19929211767268; 0.17629910028309917 -2.159041288542556e-17 -0.9843366432473037 0.6609747101447193</calibration_matrix>
    <resolution>640 512</resolution>
    <non_linear_parameters>
      <fc1>760.0</fc1>
      <fc2>760.0</fc2>
      <cc1>319.5</cc1>
      <cc2>255.5</cc2>
      <k1>-0.11</k1>
      <k2>0.0</k2>
      <p1>0.0</p1>
      <p2>0.0</p2>
      <alpha_c>0.0</alpha_c>
    </non_linear_parameters>
  </single_camera_calibration>
  <single_camera_calibration>
    <cam_id>camera3</cam_id>
    <calibration_matrix>630.0155256059483 428.7811000932866 -314.49555751751353 211.18141989123782; 351.52571437280955 -608.860397460651 -385.4853285648415 166.19929211767268; -0.0881495501415496 0.15267949950950419 -0.9843366432473037 0.6609747101447193</calibration_matrix>
    <resolution>640 512</resolution>
    <non_linear_parameters>
      <fc1>760.0</fc1>
      <fc2>760.0</fc2>
      <cc1>319.5</cc1>
      <cc2>255.5</cc2>
      <k1>-0.12000000000000001</k1>
      <k2>0.0</k2>
      <p1>0.0</p1>
      <p2>0.0</p2>
      <alpha_c>0.0</alpha_c>
    </non_linear_parameters>
  </single_camera_calibration>
  <single_camera_calibration>
    <cam_id>side</cam_id>
    <calibration_matrix>1091.671561828405 346.8853790974242 -1.9962123051325045 255.595023549166; -6.213615913510413 248.54463654041655 -1101.5748747244882 154.89698656162395; -0.024991703350641693 0.9996681340256678 -0.006247925837660421 0.7999844242540407</calibration_matrix>
    <resolution>640 512</resolution>
    <non_linear_parameters>
      <fc1>1100.0</fc1>
      <fc2>1100.0</fc2>
      <cc1>319.5</cc1>
      <cc2>255.5</cc2>
      <k1>-0.1</k1>
      <k2>0.0</k2>
      <p1>0.0</p1>
      <p2>0.0</p2>
      <alpha_c>0.0</alpha_c>
    </non_linear_parameters>
  </single_camera_calibration>
  <minimum_eccentricity>1.4</minimum_eccentricity>
</multi_camera_reconstructor>
