module solver
contains
  subroutine scale_all(x, n)
    integer, intent(in) :: n
    real(8), intent(inout) :: x(n)
    x = x * 0.999999d0
  end subroutine
end module

program main
  use solver
  real(8) :: x(1000)
  integer :: step
  x = 1
  do step = 1, 100000
    call scale_all(x, 1000)
  end do
  print *, x(1)
end program
