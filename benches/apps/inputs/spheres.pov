// A cloud of 60,000 shiny spheres.
#version 3.7;
global_settings { assumed_gamma 1 max_trace_level 5 }
camera { location <0, 0, -70> look_at 0 }
light_source { <80, 100, -120> rgb 1 }
#declare Random = seed(1);
#for (Number, 1, 60000)
  sphere {
    60 * (<rand(Random), rand(Random), rand(Random)> - 0.5), 0.4
    pigment { rgb <rand(Random), 0.6, 0.3> }
    finish { reflection 0.5 }
  }
#end
