<multi_camera_reconstructor>
  <single_camera_calibration>
    <cam_id>camera1</cam_id>
    <calibration_matrix>1067.4517902980979 -48.78110009328659 -412.6103848221395 209.2191233451453; -7.542087333834195 -1126.1129440208363 -84.21997522781517 172.2245991844132; -0.0881495501415496 -0.15267949950950419 -0.9843366432473037 0.6609747101447193</calibration_matrix>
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
  <single_camera_calibration>
    <cam_id>camera2</cam_id>
    <calibration_matrix>1139.0978701124843 -6.898136916893466e-15 -120.56654720610446 215.060000097466; 45.044420122331836 -1100.0 -251.4980123496861 168.87903844197578; 0.17629910028309917 -2.159041288542556e-17 -0.9843366432473037 0.6609747101447193</calibration_matrix>
    <resolution>640 512</resolution>
    <non_linear_parameters>
      <fc1>1100.0</fc1>
      <fc2>1100.0</fc2>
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
    <calibration_matrix>1067.4517902980979 48.78110009328659 -412.6103848221395 209.2191233451453; -37.50233278849765 -1048.0937197714795 -418.77604947155703 165.53347769953837; -0.0881495501415496 0.15267949950950419 -0.9843366432473037 0.6609747101447193</calibration_matrix>
    <resolution>640 512</resolution>
    <non_linear_parameters>
      <fc1>1100.0</fc1>
      <fc2>1100.0</fc2>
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
