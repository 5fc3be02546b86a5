program marked
  use exact
  use rprof
  implicit none
  character(len=20) :: padded = " two words"
  integer :: i
  ! The first markers race.
  !$omp parallel do num_threads(4)
  do i = 1, 40
    call rprof_begin("racing")
    call rprof_end("racing")
  end do
  call rprof_begin(padded)
  call work(70_c_long)
  call rprof_end(" two words")
  call rprof_begin(padded(2:4))
  call rprof_end("two  ")
  stop
end program
