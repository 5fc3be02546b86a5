! Solves a dense system with LAPACK.
program solve
  implicit none
  integer, parameter :: n = 200
  double precision, save :: a(n, n), b(n)
  integer :: pivots(n), info, i, j

  do j = 1, n
    do i = 1, n
      a(i, j) = sin(dble(i * j + i))
    end do
  end do
  b = 1
  call dgesv(n, 1, a, n, pivots, b, n, info)
  if (info /= 0) error stop
  print '(es25.17)', b
end program
