import java.util.stream.IntStream;

/** Hot loops on several threads, with garbage, and null checks that compiled code leaves to faults. */
public class Sums {
    static double sum(int seed) {
        double total = 0;
        for (int i = 0; i < 2_000_000; i++) {
            double[] box = i % 500_000 == 499_999 ? null : new double[] {i + seed};
            try {
                total += box[0] * 0.3;
            } catch (NullPointerException expected) {
                total = total * 0.7 + 1;
            }
        }
        return total;
    }

    public static void main(String[] arguments) {
        for (double total : IntStream.range(0, 4).parallel().mapToDouble(Sums::sum).toArray()) {
            System.out.println(total);
        }
    }
}
