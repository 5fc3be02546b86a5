! gfortran -O2 DIR/rprof.f90 axpy.f90 -o axpy && rprof run -- ./axpy
!
! "axpy" does 2 FLOPs for each of n elements in each of 100 calls: 20,000,000.
program axpy
  use rprof
  implicit none
  integer, parameter :: n = 100000
  double precision, allocatable :: x(:), y(:)
  integer :: i, step

  allocate (x(n), y(n))
  do i = 1, n
    x(i) = i - 1
  end do
  y = 0

  do step = 1, 100
    call rprof_begin("axpy")
    y = y + 3 * x
    call rprof_end("axpy")
  end do

  print "(i0)", nint(y(n))
end program
