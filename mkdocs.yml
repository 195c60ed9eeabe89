site_name: FreemoVR
site_dir: build/site
theme:
  name: material
  font: false # they would come from the internet
  icon: {logo: material/eye-outline}
  features: [navigation.footer, content.code.copy]
plugins: [search, offline]
extra:
  generator: false
  polyfills: [site/iframe-worker.js]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - index.md
  - install.md
  - Guides:
      - guides/your-video.md
      - guides/hardware.md
      - guides/calibrate.md
      - guides/experiment.md
      - guides/night.md
      - guides/figure.md
      - coming-from.md
      - upgrading.md
  - troubleshooting.md
  - glossary.md
  - Reference:
      - The rig: [rig-file.md, design.md, cameras.md, trigger-box.md, lock.md, io-board.md, tank.md]
      - Tracking: [detection.md, tracking.md, finders.md]
      - Drawing: [projectors.md, displays.md, cuda.md]
      - Calibration: [calibration-reference.md, calibration-projectors.md, latency.md, drift.md]
      - Experiments:
          [experiments.md, worlds.md, scene.md, lines.md, sound.md, subjects.md, swarm.md, linked-rigs.md]
      - Running: [simulation.md, doctor.md, running.md, dashboard.md, video.md]
      - Results: [analysis.md, study.md, replay.md, export.md, sync.md, recordings.md, formats.md]
      - Programming: [api.md, ros.md, original-ros.md, architecture.md, developing.md]
  - performance.md
