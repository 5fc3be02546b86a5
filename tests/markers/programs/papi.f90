program marked
  use exact
  implicit none
  character(len=20) :: padded = "solve"
  integer :: status(4) = -1
  call PAPIf_hl_region_begin(padded, status(1))
  call work(70_c_long)
  call PAPIf_hl_read("solve", status(2))
  call PAPIf_hl_region_end("solve", status(3))
  call PAPIf_hl_stop(status(4))
  if (any(status /= 0)) error stop
end program
