package com.example.shop.catalog;

import com.example.shop.Money;
import java.util.List;
import java.util.Optional;

public final class Catalog {
    private final List<Product> products;

    public Catalog(List<Product> products) {
        this.products = List.copyOf(products);
    }

    /** The products that ship inside the app, for use before the first sync. */
    public static Catalog bundled() {
        return new Catalog(List.of(
                new Product("TEA-01", "Sencha green tea", new Money(980)),
                new Product("TEA-02", "Roasted green tea", new Money(760)),
                new Product("CUP-02", "Stoneware cup", new Money(1800)),
                new Product("POT-01", "Cast iron pot", new Money(6400))));
    }

    public Optional<Product> bySku(String sku) {
        return products.stream().filter(product -> product.sku().equals(sku)).findFirst();
    }
}
