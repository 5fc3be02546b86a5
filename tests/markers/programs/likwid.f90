program marked
  use exact
  use likwid
  implicit none
  character(len=20) :: padded = "solve"
  integer :: events = 2, calls
  double precision :: values(2), seconds
  call likwid_markerInit()
  call likwid_markerThreadInit()
  call likwid_markerRegisterRegion(padded)
  call likwid_markerStartRegion(padded)
  call work(70_c_long)
  call likwid_markerStopRegion("solve")
  call likwid_markerGetRegion(padded, events, values, seconds, calls)
  if (calls /= 1) error stop
  call likwid_markerClose()
end program
